"""One file per modality: how a study's rows become label-free arrays."""
