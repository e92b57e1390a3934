"""Measure distances, angles and indices between landmarks."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.morphometrics.measurements import (
    LandmarkMeasurements,
    MeasurementSettings,
    measure_landmarks,
)

from ..base import AddSample, Chart, Inputs, Task, TaskInput

_MAX_CHARTS = 12


class MeasurementTask(Task[MeasurementSettings, LandmarkMeasurements]):
    title = "Distances and angles"
    help = "Measure between landmarks, for a table or for an estimate of dimorphism."
    job = "statistics"
    inputs = (
        TaskInput(
            "sample",
            "Sample",
            "Landmarks in their own size.",
            requirement="specimens with two or more landmarks",
            score_candidate=lambda sample, chosen: len(sample) if sample.landmark_count > 1 else 0,
            uses=frozenset({"landmarks", "groups", "columns", "pairs"}),
        ),
    )
    settings = MeasurementSettings
    page = "statistics"

    def run(
        self, inputs: Inputs, settings: MeasurementSettings, progress: Progress
    ) -> LandmarkMeasurements:
        return measure_landmarks(inputs["sample"], progress=progress, **dict(settings))

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated crania": mc.simulated_crania()}

    def list_charts(self, result: LandmarkMeasurements, focus: str) -> Sequence[Chart]:
        indices = np.flatnonzero(np.isfinite(result.values).any(axis=0))[:_MAX_CHARTS].tolist()
        return [
            Chart(
                result.titles[index],
                partial(mc.plot_landmark_measurement, result, index),
                result.tabulate_values,
            )
            for index in indices
        ]

    def list_follow_ups(self, result: LandmarkMeasurements, focus: str) -> Sequence[AddSample]:
        return [AddSample("Use as a table", "Measurements", lambda: result.sample)]
