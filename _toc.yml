format: jb-book
root: book/index
parts:
  - caption: The method
    chapters:
      - file: notebooks/first_recovery
      - file: notebooks/trainer
      - file: notebooks/moffett
  - caption: Reference
    chapters:
      - file: book/running
      - file: book/api
      - file: book/bibliography
