"""Starting a library: in this process, or under an emulator."""
