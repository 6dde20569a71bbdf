"""One module for each operator, beside the .cu file that holds its C functions."""
