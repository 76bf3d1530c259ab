"""Facts about hardware, and pure logic over them. Tables are read on first use."""
