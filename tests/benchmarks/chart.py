"""Draw each result beside its goal."""

import matplotlib as mpl
from matplotlib.figure import Figure

MET, MISSED, INK = "#3b6fd4", "#d9822b", "#1f2328"


def reach(goal):
    return max(goal.times_less, goal.best or 0, goal.wanted)


def draw(goals, path):
    figure = Figure(figsize=(8.6, 0.42 * len(goals) + 1), layout="constrained", facecolor="white")
    axes = figure.subplots()
    for place, goal in enumerate(goals):
        colour = MET if goal.times_less >= goal.wanted else MISSED
        axes.barh(place, (goal.best or 1) - 1, left=1, height=0.62, color=MET, alpha=0.3)
        axes.barh(place, goal.times_less - 1, left=1, height=0.62, color=colour)
        (mark,) = axes.plot([goal.wanted] * 2, [place - 0.4, place + 0.4], color=INK, linewidth=2, clip_on=False)
        axes.text(reach(goal) * 1.06, place, goal.figure, va="center", color=INK)
    axes.set_yticks(range(len(goals)), [f"{goal.what}, against {goal.against}" for goal in goals])
    axes.set_xscale("log")
    axes.set_xticks(ticks := [1, 2, 3, 5, 10, 20, 50, 100], map(str, ticks))
    axes.set(xlim=(1, 2.4 * max(map(reach, goals))), xlabel="Times less (log scale)")
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend([mark], ["Goal"], loc="lower right", frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "dsh"}):  # Text stays text, and ids stay the same.
        figure.savefig(path, metadata={"Date": None})
