"""What the menus do. Each feature holds its commands, panels and tools, and imports no other."""
