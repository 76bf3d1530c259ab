"""Reading a library or an archive: its format, its manifest and its checksum. No code is loaded."""
