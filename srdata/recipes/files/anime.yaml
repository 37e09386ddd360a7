# Animation from a DVD or a stream, at scale 2: soft or haloed lines, colour that bleeds past them, and banded skies.
# Try it with: srdata preview frames/ --recipe anime
version: 1
transforms:
  # The transfer, which is often soft.
  - OneOf:
      p: 0.6
      transforms:
        - GaussianBlur: {sigma: [0.3, 1.4]}
        - DownUp: {factor: [0.4, 0.8], kernel: [bilinear, hermite, mitchell, spline36]}
  - Downscale: {scale: 2, kernel: [bilinear, hermite, bicubic, mitchell, bspline, spline36, lanczos3], like: pillow}

  # Mastering leaves halos or ringing around the lines.
  - OneOf:
      p: 0.5
      transforms:
        - UnsharpMask: {amount: [0.3, 1.2], sigma: [0.6, 1.5]}
        - SincBlur: {cutoff: [2.0, 3.0], size: [7, 13]}

  # Colour has less resolution than luma, and tape lets it trail to the right.
  - ChromaShift: {right: [-0.5, 2], down: [-0.5, 1], p: 0.4}
  - ChromaSubsample: {subsampling: ["4:2:0", "4:1:1"], p: 0.4}

  # Bands, grain, and the codec.
  - BitDepth: {bits: [5, 7], p: 0.2}
  - GaussianNoise: {sigma: [0.5, 4], gray: 0.7, p: 0.3}
  - JPEG:
      p: 0.9
      quality: [45, 95]
      subsampling: {Choice: {values: ["4:2:0", "4:2:2"], weights: [0.8, 0.2]}}
