"""The terminal chat. Nothing is imported here, so that its bundle can be read without its libraries."""
