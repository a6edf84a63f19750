"""The administrator's tools: `doctor`, `setup`, `import` and the helpdesk's commands."""
