"""Running what a model asks for without giving it the machine."""
