"""Moving around the window from the keyboard."""
