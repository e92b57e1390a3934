"""The analyses, grouped by the question that they answer, with the other names that they go by."""

from collections.abc import Mapping

# By question, the task ids in the order of the menu, each with its comma-separated synonyms.
QUESTIONS: Mapping[str, Mapping[str, str]] = {
    "What did the whole specimen look like?": {
        "reconstruct": "estimate missing landmarks, impute, imputation, mirror, mirroring, "
        "reflection, thin plate spline, TPS, regression, mean substitution, Bayesian, "
        "estimate.missing, fixLMtps, fossil",
        "reconstruct_scan": "virtual reconstruction, statistical shape model, SSM, fit, fossil, "
        "skull, cranium, mesh",
        "complete_surface": "fill holes, patch, mirror, mirroring, warp, mesh, fossil",
        "assemble": "reassembly, refit, puzzle, jigsaw, sherds, fracture, join, fossil",
        "retrodeform": "retrodeformation, symmetrise, taphonomic distortion, plastic deformation, "
        "reflected relabelling, crushed",
        "shape_model": "statistical shape model, SSM, atlas, point distribution model",
    },
    "How wrong may a reconstruction be?": {
        "advice": "best method, recommend, compare methods, validation, accuracy, Neeser",
        "error_on_fossil": "Analysis V, Analysis 5, Neeser, validation, accuracy",
        "error_by_species": "Analysis I, Analysis 1, Neeser, validation, accuracy",
        "error_by_reference_size": "Analysis II, Analysis 2, Neeser, validation, accuracy, "
        "sample size, learning curve",
        "error_by_damage": "Analysis III, Analysis 3, Neeser, validation, accuracy",
        "error_by_landmark": "Analysis IV, Analysis 4, Neeser, validation, accuracy",
    },
    "How do shape and size vary?": {
        "pca": "principal component analysis, principal components, ordination, morphospace, "
        "relative warps, form space, shape space, gm.prcomp, fossil, uncertainty",
        "components": "PCA, principal component analysis, principal components, eigenvalues, "
        "eigenvectors, measurements",
        "gpa": "GPA, generalised Procrustes analysis, gpagen, procSym, Procrustes fit, "
        "centroid size, consensus, mean shape, outliers",
        "allometry": "regression on size, size correction, residuals, common allometric component, "
        "CAC, ontogeny, growth, scaling",
        "shape_change": "deformation grid, thin plate spline, TPS, wireframe, lollipop, warp, "
        "heat map, morph, plotRefToTarget, visualise",
        "measure": "interlandmark distances, linear measurements, length, craniometrics",
    },
    "Do groups differ?": {
        "linear_model": "Procrustes ANOVA, MANOVA, ANCOVA, MANCOVA, PERMANOVA, regression, RRPP, "
        "procD.lm, Goodall's F, permutation test, pairwise, t test, significance",
        "disparity": "morphological disparity, Procrustes variance, morphol.disparity, variability",
        "trajectories": "phenotypic trajectory analysis, PTA, ontogeny, growth",
        "group_difference": "heat map, distance map, mean shapes, scans",
    },
    "Which group does a specimen belong to?": {
        "cva": "LDA, DFA, linear discriminant analysis, discriminant function analysis, "
        "canonical variate analysis, bgPCA, classification, Mahalanobis distance, typicality, "
        "cross-validation, taxonomy, assign",
        "classify": "classification, identify, nearest neighbour, taxonomy, isolated teeth, tooth",
    },
    "How do scans compare, without landmarks?": {
        "compare": "continuous Procrustes distance, cP, landmark-free, MDS, "
        "multidimensional scaling, distance matrix, teeth, tooth, mesh",
        "align": "Auto3DGM, pseudolandmarks, ICP, rigid registration, landmark-free",
        "topography": "ariaDNE, DNE, Dirichlet normal energy, RFI, relief index, OPC, OPCR, "
        "orientation patch count, molaR, MorphoTester, diet, teeth, tooth",
        "template": "atlas, average surface, dense correspondence, DeCA",
        "diffusion": "HBDD, HDM, horizontal diffusion maps, clustering, Gao",
        "segment": "segmentation, spectral clustering, cusps",
        "register": "registration, non-rigid, correspondence, pairwise",
        "map_quality": "distortion, conformal, validation",
        "diffuse_table": "distance matrix, clustering, embedding",
    },
    "Do parts or sides vary together?": {
        "pls": "partial least squares, 2B-PLS, singular warps, covariation, two.b.pls",
        "integration": "morphological integration, covariation, integration.test, PLS",
        "modularity": "covariance ratio, CR, modules, modularity.test",
        "symmetry": "bilateral, fluctuating asymmetry, directional asymmetry, FA, object symmetry, "
        "matching symmetry, bilat.symmetry, Procrustes ANOVA",
    },
    "Are related species alike?": {
        "phylogenetic_signal": "Blomberg's K, Kmult, physignal, phylomorphospace, pPCA, phylogeny, "
        "ancestral states",
        "pgls": "phylogenetic generalised least squares, procD.pgls, phylogenetic ANOVA, "
        "Pagel's lambda, independent contrasts, phylogeny, tree, comparative method",
    },
    "How much larger were the males?": {
        "dimorphism": "sexual dimorphism, pdPeak, mean method, MM, BDI, CVM, "
        "coefficient of variation, mixture, canine, Sasaki",
        "dimorphism_multivariate": "sexual dimorphism, multivariate, GMM, geometric mean method, "
        "postcranial, Gordon",
        "dimorphism_resampling": "sexual dimorphism, resampling, bootstrap, randomisation, extant",
        "dimorphism_simulation": "sexual dimorphism, simulation, power, Monte Carlo, Sasaki",
    },
    "Can landmarks be placed for me?": {
        "transfer_landmarks": "automatic landmarking, automated landmarks, ALPACA, MALPACA, "
        "placePatch, propagate",
        "slide": "sliding semilandmarks, bending energy, Procrustes distance, slider3d, relax",
        "collection_landmarks": "pseudolandmarks, automatic landmarking, dense landmarks",
        "surface_landmarks": "GP landmarks, salient points, farthest point sampling",
    },
    "Are my data ready to analyse?": {
        "measurement_error": "repeatability, ICC, intraclass correlation, observer error, "
        "intraobserver, interobserver, digitising error, replicates, reliability",
        "find_damage": "broken, chipped, holes, preservation, teeth, tooth",
        "crop_crowns": "trim, basin cut-off, cervix, teeth, tooth",
        "prepare_meshes": "decimate, simplify, remesh, smooth, repair, downsample, mesh",
    },
}
