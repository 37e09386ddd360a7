# Removal of JPEG artefacts, at scale 1, for any quality.
# Try it with: srdata preview photos/ --recipe deblocking
# Crop after this pipeline, not before it: the 8x8 blocks then lie anywhere in a patch, as in a cropped photo.
version: 1
transforms:
  # Some pictures were compressed before, at another size.
  - Compose:
      p: 0.2
      transforms:
        - Rescale: {factor: [1.05, 1.5]}
        - JPEG: {quality: [30, 90]}
        - Downscale: {scale: 1}

  # Low qualities are the hard ones, so they get the larger share of the draws.
  - JPEG:
      quality: {Choice: {values: [[10, 40], [41, 95]], weights: [0.7, 0.3]}}
      subsampling: {Choice: {values: ["4:2:0", "4:4:4"], weights: [0.8, 0.2]}}
