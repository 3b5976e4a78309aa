"""Marking a storm's steps and invariants, and taking steps at random."""

import inspect

EDIT, RUN, FAULT, ACCIDENT = 8, 50, 6, 1
"""How often a step is taken. An accident brings the fleet to rest, so it is rare enough for the others to pile up."""


def step(weight, when=lambda storm: True, **choices):
    """For each parameter, the values to choose from."""

    def mark(method):
        method.weight, method.when, method.choices = weight, when, choices
        return method

    return mark


def invariant(method):
    method.is_invariant = True
    return method


def check(storm):
    for _, method in inspect.getmembers(type(storm), lambda each: hasattr(each, "is_invariant")):
        method(storm)


def take_steps(storm, random, count):
    """A race may not come again, so nothing is shrunk, and each step is printed."""
    steps = [method for _, method in inspect.getmembers(type(storm), lambda each: hasattr(each, "weight"))]
    for _ in range(count):
        possible, before = [each for each in steps if each.when(storm)], storm.marks
        (chosen,) = random.choices(possible, [each.weight for each in possible])
        arguments = {name: random.choice(values) for name, values in chosen.choices.items()}
        print(f"step {chosen.__name__} {arguments}", flush=True)
        chosen(storm, **arguments)
        if storm.marks != before or storm.driver.is_continuous:
            check(storm)
        storm.tally["steps"] += 1
