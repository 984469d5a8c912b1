"""The maths and one feed's state: no I/O, clock or thread."""
