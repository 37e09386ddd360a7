# Files like this one must load, and draw the same plans, for ever. Do not edit it.
version: 1
seed: 7
white_level: 4095
transforms:
  - RandomCrop: 96
  - RandomFlip
  - OneOf:
      weights: [3, 1]
      transforms:
        - GaussianBlur: {sigma: [0.5, 2], isotropic: false}
        - KernelBlur:
            kernel:
              - [0, 1, 0]
              - [1, 4, 1]
              - [0, 1, 0]
  - bicubic: {scale: 2}
  - RandomOrder:
      - PoissonNoise: {peak: {LogUniform: [1e2, 1e4]}}
      - JPEG: {quality: {Choice: {values: [[30, 60], 95], weights: [2, 1]}}, subsampling: 4:4:4, p: 0.9}
  - Gamma: {gamma: [0.9, 1.1], on: both}
