# Denoising of 16-bit fluorescence images, at scale 1. Give it long exposures, and it makes short ones of them.
# Try it with: srdata preview slides/ --recipe microscopy-denoising
version: 1

# Noise is measured against white, which is 65535 in a 16-bit file. If your camera or your specimen fills less of
# that range, give the level that the brightest structures reach:
# white_level: 4095

transforms:
  # Shot noise dominates. `peak` is the photon count at white, and halving the exposure halves it. Each channel is
  # an exposure of its own, so each gets its own noise.
  - PoissonNoise: {peak: {LogUniform: [8, 250]}, clip: false}

  # Read noise, in 1/255 of white: 1 to 2 electrons, at a peak of 100. Nothing is clipped until the image is rounded.
  - GaussianNoise: {sigma: [2.5, 5], clip: false}

  # Hot pixels.
  - SaltAndPepper: {amount: {LogUniform: [0.00001, 0.0003]}, salt: 1, p: 0.3}
