"""From labelled mail to a model: examples, evidence, the mask, the classifier and thresholds."""
