"""The executor `vm`: a lowered module as a library for TVM's virtual machine."""
