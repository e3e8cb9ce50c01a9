"""Puts the faults that unwinders make into true stacks, to see how many a judge catches."""

import random
from collections.abc import Iterator

from referee.recording import Frame, Stack

Frames = tuple[Frame, ...]


def skip_a_caller(frames: Frames, at: int, _other: Frames) -> Frames:
    """As a frame-pointer chain does at a function that keeps none."""
    return frames[:at] + frames[at + 1:]


def add_a_stale_caller(frames: Frames, at: int, other: Frames) -> Frames:
    """As a search of the stack does when it finds an old return address."""
    return frames[:at] + other[:1] + frames[at:]


def join_another_stack(frames: Frames, at: int, other: Frames) -> Frames:
    return frames[:at] + other


def end_early(frames: Frames, at: int, _other: Frames) -> Frames:
    return frames[:at]


FAULTS = (skip_a_caller, add_a_stale_caller, join_another_stack, end_early)


def calls_in(frames: Frames) -> set[tuple[Frame, str]]:
    return {(caller, callee.name) for caller, callee in set(zip(frames[1:], frames))}


def false_stacks(whole: list[Stack], count: int) -> Iterator[Stack]:
    """Up to `count` stacks with one fault each, the kinds in turn. All claim to be whole."""
    deep = [stack.frames for stack in whole if count and len(stack.frames) > 2]
    true_calls = set().union(*map(calls_in, deep))
    chance = random.Random(0)
    for attempt in range(count if deep else 0):
        frames, other = chance.choice(deep), chance.choice(deep)
        fault = FAULTS[attempt % len(FAULTS)]
        changed = fault(frames, chance.randrange(1, len(frames) - 1),
                        other[chance.randrange(1, len(other) - 1):])
        # Dropping one level of a recursion, for one, leaves a stack that may well have occurred.
        if fault is end_early or not calls_in(changed) <= true_calls:
            yield Stack(changed, claims_whole=True)
