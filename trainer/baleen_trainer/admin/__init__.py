"""The administrator's tools: `doctor`, `setup`, `import` and `why`."""
