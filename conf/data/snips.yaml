name: snips
