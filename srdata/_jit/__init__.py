"""Compiling a typed subset of Python to machine code, through LLVM. docs/architecture.md describes the subset."""
