name: ripeness
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - git
  - ipywidgets
  - jupyterlab
  - matplotlib-base
  - nbconvert
  - numpy
  - pandas
  - papermill
  - pillow
  - pyarrow
  - pytorch
  - scikit-learn
  - seaborn
  - timm
  - torchvision
  - pip
  - pip:
      - -e . # the workbook, and the small libraries that pyproject.toml adds
