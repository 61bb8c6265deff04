"""dsh on many machines. All of it is reached by entry point: two plugins, and `dsh worker`."""
