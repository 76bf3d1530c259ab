"""GPUs through Vulkan: the kind `vulkan`, its rules and its detector."""
