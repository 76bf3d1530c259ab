"""AMD GPUs: the kind `rocm`, its rules, its detector and hipcc."""
