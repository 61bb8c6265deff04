"""What runs on the host. It is sent with each connection, and needs only the standard library of Python 3.8."""
