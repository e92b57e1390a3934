"""The one shape of an analysis, as the window, the command line and the self-test see it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from morpho_core.model.progress import Progress
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample
from morpho_core.model.settings import Settings
from morpho_core.model.table import Table
from morpho_core.project.dependencies import SamplePart

from ..scenes.scene import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure


# Samples and results, by the role of the input that they fill.
Inputs = Mapping[str, Any]
JobName = Literal["reconstruct", "compare", "dimorphism", "statistics"]


@dataclass(frozen=True)
class TaskInput:
    """One input, whose `role` is its key in `Inputs` and in the result's `inputs`.

    It takes a sample or, when `source_task` names a task, that task's result. With `one_specimen`,
    the sample has just one. `requirement` completes the sentence "This needs…".

    `score_candidate` scores a candidate, given the inputs chosen before it, and 0 excludes it. The
    default is the selection, or else the highest score. A candidate below `min_default_score` is
    never the default, and an optional input is left empty below 1.

    `uses` lists the parts of the sample whose change makes the result out of date.
    """

    role: str
    title: str
    help: str
    requirement: str
    score_candidate: Callable[[Any, Inputs], float] = lambda value, chosen: 1
    source_task: str = ""
    one_specimen: bool = False
    optional: bool = False
    min_default_score: float = 0
    uses: frozenset[SamplePart] = frozenset(
        {"landmarks", "meshes", "groups", "pairs", "semilandmarks", "regions"}
    )


@dataclass(frozen=True)
class Chart:
    """Both functions run on a worker. `tabulate` gives the table behind the figure.

    Projects store the chart's style under `style_key`. When `title` is reworded or varies between
    runs, `key` keeps that constant. An excerpt repeats a part of another chart, for use in a
    plate, so reports and a result's files omit it.
    """

    title: str
    draw: Callable[[], Figure]
    tabulate: Callable[[], Table]
    key: str = ""
    is_excerpt: bool = False

    @property
    def style_key(self) -> str:
        return self.key or self.title.lower()


@dataclass(frozen=True)
class Export:
    """`formats` maps suffixes to names; batch runs use the first. The suffix "" is a directory."""

    title: str
    formats: Mapping[str, str]
    write: Callable[[Path], object]


@dataclass(frozen=True)
class AddSample:
    """A button on a result, which adds a new sample to the project."""

    title: str
    name: str
    create_sample: Callable[[], Sample]


@dataclass(frozen=True)
class RunNext:
    """A button on a result, which runs a task.

    `inputs` maps that task's roles to this one's, and "result" stands for the result itself. Other
    roles take their defaults. `groups` narrows a role to one group. The same task starts from
    this result's settings, and another from its own defaults.
    """

    title: str
    task: str
    inputs: Mapping[str, str]
    settings: Mapping[str, object] = field(default_factory=dict)
    groups: Mapping[str, str] = field(default_factory=dict)


class Task[S: Settings, R: Result](ABC):
    """An analysis. Its row in `morpho_core.project.catalog` gives its `id`, which is its command.

    `focus` is the name of the selected specimen, which may not be in the result, or "".
    """

    title: ClassVar[str]
    help: ClassVar[str]
    job: ClassVar[JobName]
    inputs: ClassVar[Sequence[TaskInput]]
    settings: type[S]
    # Its page in docs/, without the suffix.
    page: ClassVar[str]
    # A live task is run again, in place, whenever its data or settings change.
    live: ClassVar[bool] = False
    # Whether the result is mainly a specimen, so that it opens on its 3D view, not its figure.
    opens_in_3d: ClassVar[bool] = False

    def __init__(self, task_id: str) -> None:
        self.id = task_id

    @abstractmethod
    def run(self, inputs: Inputs, settings: S, progress: Progress) -> R:
        """Run the analysis. An optional input that is not filled is `None`."""

    @abstractmethod
    def create_example(self) -> Mapping[str, Sample]:
        """Return simulated samples, by name, on which the task runs with its defaults."""

    def get_used_parts(self, task_input: TaskInput, settings: S) -> frozenset[SamplePart]:
        """Return `task_input.uses`, with any parts that only some `settings` read."""
        return task_input.uses

    def list_used_columns(self, settings: S) -> Sequence[str]:
        """Return the titles of the columns that a run reads, beyond those in `TaskInput.uses`."""
        titles: list[str] = []
        for spec in settings.list_specs():
            if spec.source in ("column", "numeric column") and (
                value := getattr(settings, spec.name)
            ):
                titles += value if spec.is_sequence else [value]
        return titles

    def list_option_names(
        self, inputs: Inputs, values: Mapping[str, Any]
    ) -> Mapping[str, Sequence[str]]:
        """Return, by setting name, the choices that the first input alone does not give.

        `values` are the form's, not yet validated. It runs on the window's thread.
        """
        return {}

    def get_advice(self, inputs: Inputs, settings: S) -> str:
        """Return the text shown under the settings. It runs on the window's thread."""
        return ""

    def get_label(self, result: R) -> str:
        """Return what follows the data's name in the list of results."""
        return self.title

    def list_charts(self, result: R, focus: str) -> Sequence[Chart]:
        return ()

    def list_views(self, result: R, focus: str) -> Sequence[View]:
        return ()

    def list_specimens(self, result: R) -> Sequence[str]:
        """Return the names that can be chosen as the focus, above the 3D view."""
        return ()

    def list_exports(self, result: R) -> Sequence[Export]:
        """Return the exports beyond the figures, tables and methods text of every result."""
        return ()

    def list_follow_ups(self, result: R, focus: str) -> Sequence[AddSample | RunNext]:
        return ()


AnyTask = Task[Any, Any]
