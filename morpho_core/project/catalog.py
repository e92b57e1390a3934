"""The one table of analyses, and the types that a project can hold.

Classes are named as `module:class` and imported on first use, which keeps start-up fast.
"""

import pkgutil
from typing import NamedTuple

from morpho_core.model.sample import Sample
from morpho_core.model.stored import Stored


class CatalogEntry(NamedTuple):
    """One analysis. Projects store `task_id` and `result_kind`, so those never change.

    `task_id` is also the command's name. Only the application imports `task_class`.
    """

    task_id: str
    result_kind: str
    result_class: str
    task_class: str


# The first analysis of each job is its main one.
CATALOG = (
    CatalogEntry(
        "reconstruct",
        "reconstruction",
        "morpho_core.reconstruction.completion.result:Reconstruction",
        "morpho_app.tasks.reconstruction.landmark_completion:Reconstruct",
    ),
    CatalogEntry(
        "reconstruct_scan",
        "shape-model-fit",
        "morpho_core.reconstruction.scan.result:ShapeModelFit",
        "morpho_app.tasks.reconstruction.scan_reconstruction:ScanReconstructionTask",
    ),
    CatalogEntry(
        "shape_model",
        "shape-model",
        "morpho_core.shape_models.model:ShapeModel",
        "morpho_app.tasks.reconstruction.shape_model:ShapeModelTask",
    ),
    CatalogEntry(
        "advice",
        "advice",
        "morpho_core.reconstruction.validation.advice_result:Advice",
        "morpho_app.tasks.validation.advice:Advise",
    ),
    CatalogEntry(
        "complete_surface",
        "surface-completion",
        "morpho_core.reconstruction.surface.result:SurfaceCompletion",
        "morpho_app.tasks.reconstruction.surface_completion:CompleteSurface",
    ),
    CatalogEntry(
        "assemble",
        "assembly",
        "morpho_core.assembly.result:Assembly",
        "morpho_app.tasks.reconstruction.assembly:AssembleFragments",
    ),
    CatalogEntry(
        "pca",
        "pca",
        "morpho_core.reconstruction.ordination.result:Ordination",
        "morpho_app.tasks.reconstruction.ordination:Pca",
    ),
    CatalogEntry(
        "slide",
        "sliding",
        "morpho_core.reconstruction.adjustment.sliding_result:Sliding",
        "morpho_app.tasks.adjustment.sliding:Slide",
    ),
    CatalogEntry(
        "retrodeform",
        "retrodeformation",
        "morpho_core.reconstruction.adjustment.retrodeformation_result:Retrodeformation",
        "morpho_app.tasks.adjustment.retrodeformation:Retrodeform",
    ),
    CatalogEntry(
        "error_by_species",
        "errors-by-species",
        "morpho_core.reconstruction.validation.species_analysis:SpeciesErrors",
        "morpho_app.tasks.validation.species_analysis:ErrorBySpecies",
    ),
    CatalogEntry(
        "error_by_reference_size",
        "errors-by-reference-size",
        "morpho_core.reconstruction.validation.size_analysis:ReferenceSizeErrors",
        "morpho_app.tasks.validation.size_analysis:ErrorByReferenceSize",
    ),
    CatalogEntry(
        "error_by_damage",
        "errors-by-damage",
        "morpho_core.reconstruction.validation.damage_analysis:DamageErrors",
        "morpho_app.tasks.validation.damage_analysis:ErrorByDamage",
    ),
    CatalogEntry(
        "error_by_landmark",
        "errors-by-landmark",
        "morpho_core.reconstruction.validation.landmark_analysis:LandmarkErrors",
        "morpho_app.tasks.validation.landmark_analysis:ErrorByLandmark",
    ),
    CatalogEntry(
        "error_on_fossil",
        "errors-on-fossil",
        "morpho_core.reconstruction.validation.fossil_analysis:FossilErrors",
        "morpho_app.tasks.validation.fossil_analysis:ErrorOnFossil",
    ),
    CatalogEntry(
        "compare",
        "shape-space",
        "morpho_core.shapespace.comparison.space:ShapeSpace",
        "morpho_app.tasks.comparison.compare:CompareTask",
    ),
    CatalogEntry(
        "classify",
        "surface-classification",
        "morpho_core.shapespace.unknowns.result:SurfaceClassification",
        "morpho_app.tasks.comparison.classify:ClassifyTask",
    ),
    CatalogEntry(
        "find_damage",
        "damage-report",
        "morpho_core.shapespace.comparison.damage_report:DamageReport",
        "morpho_app.tasks.comparison.find_damage:FindDamageTask",
    ),
    CatalogEntry(
        "crop_crowns",
        "cropped-crowns",
        "morpho_core.shapespace.crowns.cropping:CroppedCrowns",
        "morpho_app.tasks.surfaces.crown_cropping:CropCrownsTask",
    ),
    CatalogEntry(
        "align",
        "surface-alignment",
        "morpho_core.shapespace.comparison.alignment:Alignment",
        "morpho_app.tasks.comparison.align:AlignTask",
    ),
    CatalogEntry(
        "topography",
        "topography",
        "morpho_core.surfaces.dental.result:Topography",
        "morpho_app.tasks.surfaces.dental_topography:MeasureTopography",
    ),
    CatalogEntry(
        "transfer_landmarks",
        "landmark-transfer",
        "morpho_core.shapespace.comparison.landmark_transfer:LandmarkTransfer",
        "morpho_app.tasks.comparison.landmark_transfer:LandmarkTransferTask",
    ),
    CatalogEntry(
        "map_quality",
        "map-quality",
        "morpho_core.shapespace.comparison.quality:MapReport",
        "morpho_app.tasks.comparison.map_quality:MapQualityTask",
    ),
    CatalogEntry(
        "surface_landmarks",
        "surface-landmarks",
        "morpho_core.shapespace.comparison.surface_landmarks:SurfaceLandmarks",
        "morpho_app.tasks.comparison.surface_landmarks:SurfaceLandmarksTask",
    ),
    CatalogEntry(
        "register",
        "surface-registration",
        "morpho_core.shapespace.comparison.pair_registration:Registration",
        "morpho_app.tasks.comparison.register:RegisterTask",
    ),
    CatalogEntry(
        "diffusion",
        "horizontal-diffusion",
        "morpho_core.shapespace.diffusion.horizontal:HorizontalDiffusion",
        "morpho_app.tasks.collections.diffusion:DiffusionTask",
    ),
    CatalogEntry(
        "template",
        "template-surface",
        "morpho_core.shapespace.template.surface:TemplateSurface",
        "morpho_app.tasks.collections.template:TemplateTask",
    ),
    CatalogEntry(
        "segment",
        "segmentation",
        "morpho_core.shapespace.template.segmentation:Segmentation",
        "morpho_app.tasks.collections.segment:SegmentTask",
    ),
    CatalogEntry(
        "group_difference",
        "group-difference",
        "morpho_core.shapespace.template.difference:GroupDifference",
        "morpho_app.tasks.collections.difference:GroupDifferenceTask",
    ),
    CatalogEntry(
        "collection_landmarks",
        "shared-landmarks",
        "morpho_core.shapespace.template.shared_landmarks:SharedLandmarks",
        "morpho_app.tasks.collections.shared_landmarks:SharedLandmarksTask",
    ),
    CatalogEntry(
        "diffuse_table",
        "diffusion-map",
        "morpho_core.shapespace.diffusion.embedding:DiffusionMap",
        "morpho_app.tasks.collections.diffuse_table:DiffuseTableTask",
    ),
    CatalogEntry(
        "prepare_meshes",
        "mesh-preparation",
        "morpho_core.surfaces.processing.preparation:Preparation",
        "morpho_app.tasks.surfaces.mesh_preparation:PrepareMeshes",
    ),
    CatalogEntry(
        "dimorphism",
        "dimorphism",
        "morpho_core.dimorphism.result:DimorphismResult",
        "morpho_app.tasks.dimorphism.estimate:EstimateDimorphismTask",
    ),
    CatalogEntry(
        "dimorphism_multivariate",
        "multivariate dimorphism",
        "morpho_core.dimorphism.multivariate:MultivariateDimorphism",
        "morpho_app.tasks.dimorphism.multivariate:MultivariateDimorphismTask",
    ),
    CatalogEntry(
        "dimorphism_resampling",
        "dimorphism resampling",
        "morpho_core.dimorphism.resampling:ResamplingTest",
        "morpho_app.tasks.dimorphism.resampling:ResamplingTestTask",
    ),
    CatalogEntry(
        "dimorphism_simulation",
        "dimorphism simulation",
        "morpho_core.dimorphism.simulation:DimorphismSimulation",
        "morpho_app.tasks.dimorphism.simulation:DimorphismSimulationTask",
    ),
    CatalogEntry(
        "linear_model",
        "linear model",
        "morpho_core.morphometrics.linear.result:LinearModel",
        "morpho_app.tasks.statistics.linear_models:LinearModelTask",
    ),
    CatalogEntry(
        "gpa",
        "superimposition",
        "morpho_core.morphometrics.superimposition:Superimposition",
        "morpho_app.tasks.statistics.ordination:SuperimpositionTask",
    ),
    CatalogEntry(
        "components",
        "component-analysis",
        "morpho_core.morphometrics.components:ComponentAnalysis",
        "morpho_app.tasks.statistics.ordination:ComponentTask",
    ),
    CatalogEntry(
        "allometry",
        "allometry",
        "morpho_core.morphometrics.linear.allometry:Allometry",
        "morpho_app.tasks.statistics.linear_models:AllometryTask",
    ),
    CatalogEntry(
        "disparity",
        "disparity",
        "morpho_core.morphometrics.linear.disparity:Disparity",
        "morpho_app.tasks.statistics.linear_models:DisparityTask",
    ),
    CatalogEntry(
        "trajectories",
        "trajectories",
        "morpho_core.morphometrics.linear.trajectories:Trajectories",
        "morpho_app.tasks.statistics.linear_models:TrajectoryTask",
    ),
    CatalogEntry(
        "symmetry",
        "asymmetry",
        "morpho_core.morphometrics.symmetry.asymmetry:Asymmetry",
        "morpho_app.tasks.statistics.symmetry:SymmetryTask",
    ),
    CatalogEntry(
        "measurement_error",
        "measurement error",
        "morpho_core.morphometrics.symmetry.measurement_error:MeasurementError",
        "morpho_app.tasks.statistics.symmetry:MeasurementErrorTask",
    ),
    CatalogEntry(
        "phylogenetic_signal",
        "phylogenetic signal",
        "morpho_core.morphometrics.phylogeny.signal:PhylogeneticSignal",
        "morpho_app.tasks.statistics.phylogeny:PhylogeneticSignalTask",
    ),
    CatalogEntry(
        "pgls",
        "phylogenetic model",
        "morpho_core.morphometrics.phylogeny.pgls:PhylogeneticModel",
        "morpho_app.tasks.statistics.phylogeny:PglsTask",
    ),
    CatalogEntry(
        "measure",
        "landmark-measurements",
        "morpho_core.morphometrics.measurements:LandmarkMeasurements",
        "morpho_app.tasks.statistics.measurements:MeasurementTask",
    ),
    CatalogEntry(
        "shape_change",
        "shape-comparison",
        "morpho_core.morphometrics.shape_change.comparison:ShapeComparison",
        "morpho_app.tasks.statistics.shape_comparison:ShapeComparisonTask",
    ),
    CatalogEntry(
        "cva",
        "canonical-variates",
        "morpho_core.morphometrics.classification.result:CanonicalVariates",
        "morpho_app.tasks.statistics.classification:CvaTask",
    ),
    CatalogEntry(
        "pls",
        "two-block-pls",
        "morpho_core.morphometrics.covariation.pls:TwoBlockPls",
        "morpho_app.tasks.statistics.covariation:PlsTask",
    ),
    CatalogEntry(
        "integration",
        "integration",
        "morpho_core.morphometrics.covariation.integration:Integration",
        "morpho_app.tasks.statistics.covariation:IntegrationTask",
    ),
    CatalogEntry(
        "modularity",
        "modularity",
        "morpho_core.morphometrics.covariation.modularity:Modularity",
        "morpho_app.tasks.statistics.covariation:ModularityTask",
    ),
)


# The class of each kind of attachment. A kind never changes.
ATTACHMENT_CLASSES: dict[str, str] = {
    "accepted-landmarks": "morpho_core.model.review_marks:AcceptedLandmarks",
    "dismissed-findings": "morpho_core.model.review_marks:DismissedFindings",
    "plate": "morpho_core.model.plate:Plate",
    "style-sheet": "morpho_core.model.styles:StyleSheet",
    "orientation": "morpho_core.model.orientation:AnatomicalOrientation",
    "view-navigation": "morpho_core.model.view_settings:ViewNavigation",
    "view-style": "morpho_core.model.view_settings:ViewStyle",
}


def load_stored_type(kind: str) -> type[Stored] | None:
    """Import the class of an item's or attachment's `kind`, or `None` if this release has none."""
    if kind == Sample.kind:
        return Sample
    class_paths = {entry.result_kind: entry.result_class for entry in CATALOG} | ATTACHMENT_CLASSES
    return pkgutil.resolve_name(class_paths[kind]) if kind in class_paths else None
