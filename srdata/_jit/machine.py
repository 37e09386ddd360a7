"""This processor, and LLVM's part: from text to object code, and from object code to an address."""

import functools
import os
import platform
from typing import Any

import llvmlite
from llvmlite import binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

# Tests set these to run the code of narrower processors.
NAME = os.environ.get("SRDATA_CPU_NAME") or llvm.get_host_cpu_name()
_FEATURES = os.environ.get("SRDATA_CPU_FEATURES", llvm.get_host_cpu_features().flatten())
FEATURES = frozenset(_FEATURES.split(","))
IDENTITY = llvmlite.__version__, llvm.get_process_triple(), NAME, _FEATURES
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
HAS_FUSED_MULTIPLY_ADD = "+fma" in FEATURES or not _IS_X86
REGISTER_BYTES = 64 if "+avx512bw" in FEATURES else 32 if "+avx2" in FEATURES else 16


def _new_machine(level: int) -> Any:
    target = llvm.Target.from_triple(llvm.get_process_triple())
    relocation = "static" if _IS_X86 else "default"
    return target.create_target_machine(NAME, _FEATURES, level, relocation, codemodel="jitdefault", jit=True)


_machine = functools.cache(_new_machine)


def object_code(text: str, *, is_hot: bool) -> bytes:
    """Code that is not hot runs a few times for each sample, and is compiled quickly rather than well."""
    machine = _machine(3 if is_hot else 0)
    module = llvm.parse_assembly(
        f'target triple = "{machine.triple}"\ntarget datalayout = "{machine.target_data}"\n{text}'
    )
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(3 if is_hot else 1)
    tuning.loop_vectorization = tuning.loop_unrolling = is_hot
    tuning.slp_vectorization = False
    builder = llvm.create_pass_builder(machine, tuning)
    if is_hot:
        passes = builder.getModulePassManager()
    else:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_aggressive_dce_pass()
        passes.add_simplify_cfg_pass()
    passes.run(module, builder)
    return machine.emit_object(module)


@functools.cache
def _engine() -> Any:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _new_machine(0))
    engine.detach = engine.close = lambda: None  # a thread may still be running its code when Python exits
    return engine


def load(code: bytes, name: str) -> int:
    engine = _engine()
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(name)
