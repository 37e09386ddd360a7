# The textures of older games, at scale 4: a mipmap, stored in BC1, with a palette or in few bits.
# Every filter wraps, so a texture that tiles still does. Give images whose sides 4 divides, since others are trimmed.
# Try it with: srdata preview materials/ --recipe textures
version: 1
transforms:
  # The filters that mipmaps are made with.
  - GaussianBlur: {sigma: [0.5, 2], border: wrap, p: 0.2}
  - Downscale: {scale: 4, kernel: [area, bilinear, bicubic, mitchell, lanczos3], border: wrap}
  - UnsharpMask: {amount: [0.2, 0.8], sigma: [0.5, 1.0], border: wrap, p: 0.3}

  # How the game stores it.
  - OneOf:
      weights: [0.7, 0.15, 0.1, 0.05]
      transforms:
        - BC1
        - Palette: {colours: [16, 256], dither: {Choice: [0, [0.3, 1]]}}
        - BitDepth: {bits: [4, 5]}
        - Dither: {levels: [16, 32], size: 4}
