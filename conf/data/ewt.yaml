name: ewt
