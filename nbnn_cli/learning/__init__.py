"""The energy, the linear program, the probes, calibration and novelty."""
