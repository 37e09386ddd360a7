# Documents scanned at 150 dpi, to be restored to 300 dpi. Give it clean pages, rendered at 300 dpi.
# Try it with: srdata preview pages/ --recipe scanned-text
# Add no RandomFlip when you train: mirrored letters do not occur.
version: 1
transforms:
  - Gray: {"on": both}  # a gray scan holds no colour to restore, so the target has none either

  # The print. The target stays clean, so the network learns to restore contrast too.
  - Gamma: {gamma: [0.7, 1.6]}  # below 1 thins the strokes, and above 1 thickens them
  - Contrast: {gain: [0.65, 1.0]}  # faded ink on dull paper
  - SaltAndPepper: {amount: {LogUniform: [0.0002, 0.004]}, salt: 0.3, p: 0.5}  # dust, and gaps in the toner

  # The scanner.
  - GaussianBlur: {sigma: [0.5, 1.3]}
  - MotionBlur: {length: [1.5, 3.5], angle: 90, p: 0.3}  # along the paper's path
  - Downscale: {scale: 2, kernel: area}
  - GaussianNoise: {sigma: [1, 7], gray: 1}

  # Its driver, which aims at a small PDF.
  - UnsharpMask: {amount: [0.3, 1.0], sigma: [0.8, 1.5], p: 0.4}
  - OneOf:
      weights: [0.8, 0.2]
      transforms:
        - JPEG: {quality: [35, 85]}
        - BitDepth: {bits: [3, 4]}
