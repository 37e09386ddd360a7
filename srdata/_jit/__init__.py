"""Compiling CPU kernels, and the vector toolkit that they are written in. Only here are Numba's internals used."""
