"""Blocks of landmarks, and the settings that the analyses of covariation share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np

from morpho_core.landmarks.lists import format_landmark_ranges, parse_landmark_list, split_title
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.groups import index_groups
from morpho_core.model.progress import Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme
from morpho_core.model.settings import declare_setting
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.columns import find_column, read_factor
from morpho_core.morphometrics.common.response import Response
from morpho_core.morphometrics.common.result import StatisticalResult
from morpho_core.morphometrics.common.runner import run_analysis
from morpho_core.morphometrics.common.selection import select_landmarks
from morpho_core.morphometrics.common.settings import PermutationSettings
from morpho_core.statistics.cells import average_cells

MAX_BLOCKS = 8
MAX_LANDMARKS = 2000
_MIN_BLOCK_SIZE = 3
JOINT_WARNING = (
    "A joint superimposition makes even independent blocks covary. Use it only to compare with "
    "geomorph."
)


class CovariationSettings(PermutationSettings):
    within_groups: str = declare_setting(
        "within_groups",
        "",
        "Pooled within",
        "Remove the means of this column's groups, whose differences would count as covariation.",
        source="column",
        unset="Nothing",
    )


class BlockSettings(CovariationSettings):
    blocks: tuple[str, ...] = declare_setting(
        "blocks",
        (),
        "Blocks",
        "Such as “Face = 1-17; Base = 18-32”. One block is compared with all other landmarks.",
        unset="The template's regions",
        per_dataset=True,
    )
    superimposition: Literal["separate", "joint"] = declare_setting(
        "superimposition",
        "separate",
        "Superimposition",
        JOINT_WARNING,
        labels={"separate": "Each block separately", "joint": "Joint, to compare with geomorph"},
    )


@dataclass(frozen=True)
class Blocks:
    """The blocks' `names`, and each landmark's index among them, or −1."""

    names: Annotated[tuple[str, ...], stored_as("names")]
    labels: Annotated[IntArray, stored_as("labels")]
    definitions: Annotated[tuple[str, ...], stored_as("definitions")]

    def describe_landmarks(self) -> str:
        pairs = zip(self.names, self.definitions, strict=True)
        return format_list((f"{name} (landmarks {text})" for name, text in pairs), MAX_BLOCKS)

    def select_landmarks(self, indices: IntArray) -> Blocks:
        labels = self.labels[indices]
        for code, name in enumerate(self.names):
            if (count := int((labels == code).sum())) < _MIN_BLOCK_SIZE:
                raise MorphoError(
                    f"“{name}” has {format_count(count, 'landmark')}; expected at least "
                    f"{_MIN_BLOCK_SIZE}."
                )
        return replace(self, labels=labels)


def parse_blocks(texts: Sequence[str], scheme: Scheme) -> Blocks:
    """Return the blocks of `texts` or, without any, the regions of `scheme`."""
    members = [] if texts else list(index_groups(scheme.regions).items())
    for number, (title, text) in enumerate(map(split_title, texts), 1):
        default_title = text if text in scheme.regions else f"Block {number}"
        members.append((title or default_title, parse_landmark_list(text, scheme)))
    if not members:
        raise MorphoError(
            "Define the blocks: select the sample and choose Blocks in the toolbar, or type "
            "them, as in “1-17; 18-32”."
        )
    labels = np.full(len(scheme), -1)
    for code, (name, indices) in enumerate(members):
        for index in np.compress(labels[indices] >= 0, indices)[:1]:
            raise MorphoError(
                f"Landmark {index + 1} is in both “{members[labels[index]][0]}” and “{name}”."
            )
        labels[indices] = code
    names = [name for name, _ in members]
    if len(names) == 1:
        names.append("The rest")
        labels[labels < 0] = 1
    if len(set(names)) < len(names) or len(names) > MAX_BLOCKS or len(scheme) > MAX_LANDMARKS:
        raise MorphoError(
            f"There are {len(names)} blocks among {len(scheme):,} landmarks; expected at most "
            f"{MAX_BLOCKS}, with different names, among at most {MAX_LANDMARKS:,}."
        )
    definitions = (
        format_landmark_ranges(np.flatnonzero(labels == code).tolist())
        for code in range(len(names))
    )
    blocks = Blocks(tuple(names), labels, tuple(definitions))
    return blocks.select_landmarks(np.arange(len(scheme)))


def list_pooled_columns(sample: Sample, settings: CovariationSettings) -> list[str]:
    return [find_column(sample, settings.within_groups)] if settings.within_groups else []


def center_within_groups(response: Response, columns: list[str]) -> tuple[FloatArray, IntArray]:
    """Return the deviations from the means of the groups in `columns`, and each row's group."""
    codes = (
        read_factor(response.sample, columns[0]).codes if columns else np.zeros(len(response), int)
    )
    if len(codes) - codes.max() < 3:
        raise MorphoError(
            f"{len(codes)} individuals in {format_count(int(codes.max()) + 1, 'group')} are too "
            "few: there must be two more individuals than groups."
        )
    deviations = response.values - average_cells(response.values, codes)[codes]
    if np.abs(deviations).max() <= 1e-10 * np.abs(response.values).max():
        raise MorphoError("A block does not vary within the groups, so it cannot covary.")
    return deviations, codes


def describe_pooling(settings: CovariationSettings) -> str:
    return f", pooled within “{settings.within_groups}”" if settings.within_groups else ""


def run_block_analysis[R: StatisticalResult](
    sample: Sample,
    settings: BlockSettings,
    analyze: Callable[[Response, Blocks, list[str], Progress], R],
    progress: Progress,
) -> R:
    """Run `analyze` on the landmarks that are in a block, with the columns to pool within."""
    blocks, columns = (
        parse_blocks(settings.blocks, sample.scheme),
        list_pooled_columns(sample, settings),
    )
    indices = np.flatnonzero(blocks.labels >= 0)

    def analyze_blocks(response: Response, progress: Progress) -> R:
        used = blocks.select_landmarks(indices[response.landmark_indices])
        return analyze(response, used, columns, progress)

    used_sample = sample if (blocks.labels >= 0).all() else select_landmarks(sample, indices)
    result = run_analysis(used_sample, settings, analyze_blocks, progress, required_columns=columns)
    warnings = [JOINT_WARNING] if settings.superimposition == "joint" else []
    return replace(
        result, inputs=get_fingerprints(sample=sample), warnings=(*warnings, *result.warnings)
    )
