format: jb-book
root: book/index
parts:
  - caption: The method
    chapters:
      - file: notebooks/first_recovery
      - file: notebooks/trainer
      - file: notebooks/moffett
  - caption: Independent subspaces
    chapters:
      - file: notebooks/isa_theory
      - file: notebooks/isa_experiments
      - file: notebooks/two_papers
  - caption: Reference
    chapters:
      - file: book/running
      - file: book/api
      - file: book/bibliography
