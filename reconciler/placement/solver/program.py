"""A mixed-integer program, and HiGHS to solve it."""

import math
from collections.abc import Iterable, Mapping
from itertools import accumulate

from msgspec import Struct, field

Terms = Iterable[tuple[int, float]]
"""Variables and their coefficients."""


class Program(Struct):
    """Maximises the sum of its variables' rewards."""

    _columns: list[tuple[float, float, float]] = field(default_factory=list)
    _rows: list[tuple[Mapping[int, float], float, float]] = field(default_factory=list)

    _start: dict[int, int] = field(default_factory=dict)

    def variable(self, *, reward: float = 0, lower: float = 0, upper: float = 1) -> int:
        self._columns.append((reward, lower, upper))
        return len(self._columns) - 1

    def reward(self, variable: int, more: float) -> None:
        reward, lower, upper = self._columns[variable]
        self._columns[variable] = reward + more, lower, upper

    def require(self, terms: Terms, *, least: float = -math.inf, most: float = math.inf) -> None:
        row: dict[int, float] = {}
        for variable, coefficient in terms:
            row[variable] = row.get(variable, 0) + coefficient
        self._rows.append((row, least, most))

    def suggest(self, variable: int, value: int) -> None:
        """Part of a solution to start from."""
        self._start[variable] = value

    def not_all(self, values: Mapping[int, int]) -> None:
        """At least one of these variables is to be below its value."""
        reached = {variable: self.variable() for variable in values}
        for variable, value in values.items():
            self.require([(variable, 1), (reached[variable], value - 1 - self._columns[variable][2])], most=value - 1)
        self.require(((each, 1) for each in reached.values()), most=len(values) - 1)

    def __len__(self) -> int:
        return len(self._columns)

    def equate(self, terms: Terms) -> None:
        self.require(terms, least=0, most=0)

    def solve(self, *, work: int, gap: float) -> list[int] | None:
        """The best solution found. The search is limited by node count, not time, so machine load cannot change it."""
        import highspy

        model = highspy.HighsLp()
        model.num_col_, model.num_row_ = len(self._columns), len(self._rows)
        model.sense_ = highspy.ObjSense.kMaximize
        model.col_cost_, model.col_lower_, model.col_upper_ = map(list, zip(*self._columns, strict=True))
        model.integrality_ = [highspy.HighsVarType.kInteger] * len(self._columns)
        model.row_lower_, model.row_upper_ = [row[1] for row in self._rows], [row[2] for row in self._rows]
        matrix = model.a_matrix_
        matrix.format_ = highspy.MatrixFormat.kRowwise
        matrix.start_ = [0, *accumulate(len(row[0]) for row in self._rows)]
        matrix.index_ = [variable for row in self._rows for variable in row[0]]
        matrix.value_ = [coefficient for row in self._rows for coefficient in row[0].values()]
        solver = highspy.Highs()  # type: ignore[no-untyped-call]
        options = {
            "output_flag": False,
            "threads": 1,
            "mip_max_nodes": max(work // len(self._columns), 10),
            "mip_abs_gap": gap,
            "mip_rel_gap": 0.0,
        }
        for name, value in options.items():
            solver.setOptionValue(name, value)
        solver.passModel(model)
        if self._start:
            solver.setSolution(len(self._start), list(self._start), list(self._start.values()))
        solver.run()
        if solver.getInfo().primal_solution_status != highspy.SolutionStatus.kSolutionStatusFeasible:
            return None
        return [round(value) for value in solver.getSolution().col_value]
