"""Progress bars with the time left."""

from collections.abc import Callable
from typing import Any, Self

from rich import progress
from rich.console import Console


class Progress:
    """Bars on standard error."""

    def __init__(self) -> None:
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(30),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            # In a notebook, moving bars would need ipywidgets, and ask for it at every refresh.
            console=Console(stderr=True, force_jupyter=False),
            refresh_per_second=2,
            speed_estimate_period=120,
        )

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._bars.stop()

    def say(self, text: str) -> None:
        self._bars.console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def bar(self, description: str, total: int) -> Callable[..., None]:
        """A new bar, and the function that advances it."""
        task = self._bars.add_task(description, total=total)
        console = self._bars.console

        def advance(steps: int = 1) -> None:
            state = self._bars.tasks[task]
            before = state.completed
            self._bars.advance(task, steps)
            # A log file shows no moving bars, so it gets a line at each quarter of the slow ones.
            quarter = 4 * before // total < 4 * state.completed // total < 4
            if quarter and not console.is_terminal and (state.time_remaining or 0) > 5:
                self.say(f"{description}: {state.completed:.0f}/{total}, about {state.time_remaining:.0f} s left")

        return advance
