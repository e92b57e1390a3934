"""The main window, start-up, the exception handler and the self-test."""
