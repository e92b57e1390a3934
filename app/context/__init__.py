"""What a feature may use of the window: commands, menus and the application context."""
