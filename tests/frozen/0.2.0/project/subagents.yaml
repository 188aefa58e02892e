default: frozen
agents:
  frozen: {path: frozen.yaml, description: Keeps notes.}
  careful: {path: careful.yaml, description: Asks before it writes.}
