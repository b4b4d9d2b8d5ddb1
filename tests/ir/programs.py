"""Writes random Python programs over one signed and one unsigned integer, and one float."""

import random

_INTEGER_OPERATORS = ["+", "-", "*", "//", "%", "&", "|", "^", "<<", ">>"]
_COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]


class Writer:
    """With `tame`, values stay small and operations defined, so that Python agrees as well."""

    def __init__(self, seed, tame):
        self.random, self.tame = random.Random(seed), tame
        self.pick = self.random.choice
        self.loops = 0

    def integer(self, depth):
        if depth == 0:
            edges = [] if self.tame else ["u", "u", "0", "31", "32", "2147483647", "np.uint32(7)"]
            return self.pick(["a", "b", "i", "t[0]", "1", "2", "5", "-3", *edges])
        a, b, c = self.integer(depth - 1), self.integer(depth - 1), self.condition(depth - 1)
        forms = [f"-{a}", f"~{a}", f"abs({a})", f"min({a}, {b})", f"max({a}, {b})", f"int({c})"]
        forms += [f"{a} if {c} else {b}", f"{a} and {b}", f"{a} or {b}", f"helper({a}, {b})"]
        if self.tame:
            forms += [f"{a} {op} {b}" for op in "+-&|^"] + [f"{a} * {b} % 97", f"{a} >> {b} % 4"]
            forms += [f"{a} {op} ({b} or -7)" for op in ("//", "%")] * 2
        else:
            forms += [f"np.int32({a}) {op} {b}" for op in _INTEGER_OPERATORS]
            forms += [f"np.uint32({a}) {op} np.uint32({b})" for op in _INTEGER_OPERATORS]
            forms += [f"int({self.float(depth - 1)})", f"np.uint32({self.float(depth - 1)})"]
            forms = [f"np.int32({form})" if self.random.random() < 0.3 else form for form in forms]
        return f"({self.pick(forms)})"

    def float(self, depth):
        """Only exact operations, since drivers may fuse and reorder those that round."""
        if depth == 0:
            return self.pick(["x", "x", "t[1]", "0.5", "-2.25"])
        a, b = self.float(depth - 1), self.float(depth - 1)
        forms = [f"-{a}", f"abs({a})", f"max({a}, {b})", f"np.floor({a})", f"np.fmod({a}, 1.25)"]
        forms += [f"{a} if {self.condition(depth - 1)} else {b}", f"{self.integer(0)} % 9 * 0.25"]
        return f"({self.pick(forms)})"

    def condition(self, depth):
        operand = self.pick([self.integer, self.integer, self.float])
        chain = operand(0 if depth == 0 else depth - 1)
        for _ in range(self.pick([1, 1, 2])):
            chain += f" {self.pick(_COMPARISONS)} {operand(0)}"
        if depth == 0:
            return f"({chain})"
        other = self.condition(depth - 1)
        return (
            f"({self.pick([chain, f'not {chain}', f'{chain} and {other}', f'{other} or {chain}'])})"
        )

    def block(self, depth, in_loop):
        lines = [
            line for _ in range(self.pick([1, 2, 3])) for line in self.statement(depth, in_loop)
        ]
        return [f"    {line}" for line in lines]

    def statement(self, depth, in_loop):
        bound = " % 101 - 50" if self.tame else ""
        kinds = ["assign", "assign", "swap", "tuple", "float", "jump"]
        match self.pick(kinds + ["if", "if", "for", "for", "while"] * (depth > 0)):
            case "assign":
                return [f"{self.pick('ab')} = {self.integer(2)}{bound}"]
            case "swap":
                return ["a, b = b, a"]
            case "tuple":
                return [f"t = {self.integer(1)}{bound}, {self.float(1)}"]
            case "float":
                return [f"x = {self.float(2)}"]
            case "jump":
                jump = self.pick(["return a, b, x"] + ["break", "continue"] * 2 * in_loop)
                return [f"if {self.condition(1)}:", f"    {jump}"]
            case "if":
                lines = [f"if {self.condition(1)}:", *self.block(depth - 1, in_loop)]
                return lines + self.pick([[], ["else:", *self.block(depth - 1, in_loop)]])
            case "for":
                bounds = ["3", "a % 4", "b % 3, 4", "4, a % 3 - 2, -2", "-3, 4, b % 3 + 1"]
                return [f"for i in range({self.pick(bounds)}):", *self.block(depth - 1, True)]
        self.loops += 1
        fuel = f"fuel{self.loops}"
        head = self.pick(["True", self.condition(1)])
        guard = [f"    {fuel} -= 1", f"    if {fuel} < 0:", "        break"]
        return [f"{fuel} = 3", f"while {head}:", *guard, *self.block(depth - 1, True)]


def program(seed, tame=False):
    """Text that defines `helper`, then `f(a, b, u, x)`, which returns two integers and a float."""
    writer = Writer(seed, tame)
    lines = ["def helper(p, q):", "    if p > q:", "        return p", "    return q - 1"]
    lines += ["def f(a, b, u, x):", "    i = 0", "    t = 1, x"]
    lines += [*writer.block(3, False), *writer.block(2, False), "    return a + t[0], b + i, x"]
    return "\n".join(lines) + "\n"
