"""The text of the LLVM function that is being written."""

from collections.abc import Callable
from typing import Any

from srdata._jit import symbols


class Block:
    def __init__(self, label: str) -> None:
        self.label = label
        self.lines: list[str] = []


class Assembly:
    """Every compiled function takes its workspace, and words that hold its arguments and later its result.

    It returns false if it has failed, with the reason in the workspace's first word.
    `call(function, *arguments)` writes a call as compiled code would.
    """

    def __init__(self, call: Callable[..., Any], entry_of: Callable[..., int]) -> None:
        self.call = call
        self.entry_of = entry_of  # through which the code finds other linked functions when it runs
        self.names: set[str] = set()  # of the symbols that the code holds
        self.place = ""  # the source line that is being translated
        self._globals: dict[str, str] = {}
        self._count = 0
        self._entry = Block("entry")
        self._blocks = [self._entry]
        self.block: Block | None = self.new_block()  # None where nothing can be reached

    def fresh(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def new_block(self) -> Block:
        self._blocks.append(Block(self.fresh()))
        return self._blocks[-1]

    def write(self, line: str) -> None:
        assert self.block
        self.block.lines.append(line)

    def assign(self, instruction: str) -> str:
        name = f"%{self.fresh()}"
        self.write(f"{name} = {instruction}")
        return name

    def reserve(self, ir: str) -> str:
        """A place on the stack."""
        name = f"%{self.fresh()}"
        self._entry.lines.append(f"{name} = alloca {ir}")
        return name

    def end(self, terminator: str) -> None:
        self.write(terminator)
        self.block = None

    def fail(self, reason: str | None) -> None:
        """End the compiled call. Without a reason, that of an inner call stands."""
        if reason:
            place = self.assign("inttoptr i64 %workspace to ptr")
            self.write(f"store i64 {self.symbol(reason)}, ptr {place}")
        self.end("ret i1 false")

    def jump(self, target: Block) -> None:
        if self.block:
            self.end(f"br label %{target.label}")

    def branch(self, condition: str) -> tuple[Block, Block]:
        taken, other = self.new_block(), self.new_block()
        self.end(f"br i1 {condition}, label %{taken.label}, label %{other.label}")
        return taken, other

    def resume(self, blocks: list[Block]) -> None:
        """Go on from where these open blocks meet."""
        if len(blocks) < 2:
            self.block = blocks[0] if blocks else None
            return
        self.block = self.new_block()
        for block in blocks:
            block.lines.append(f"br label %{self.block.label}")

    def declare(self, name: str, line: str) -> None:
        self._globals[name] = line

    def symbol(self, value: Any) -> int:
        self.names.add(symbols.name_of(value))
        return symbols.symbol(value)

    def text(self, name: str) -> str:
        self._entry.lines.append(f"br label %{self._blocks[1].label}")
        body = "\n".join(f"{block.label}:\n" + "\n".join(block.lines) for block in self._blocks)
        # Left alone, LLVM would split the vectors of AVX-512 in two, and on Windows call a helper that is not there.
        options = 'nounwind "min-legal-vector-width"="512" "no-stack-arg-probe"'
        head = f'define zeroext i1 @"{name}"(i64 %workspace, i64 %words) {options}'
        return "\n".join([*self._globals.values(), head + " {", body, "}"])


# Only one thread compiles at a time.
writing: list[Assembly] = []


def current() -> Assembly:
    return writing[-1]
