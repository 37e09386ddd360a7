# Pictures from the web, at scale 4: shrunk by whatever library the site uses, and compressed once or more.
# Try it with: srdata preview photos/ --recipe web-jpeg
version: 1
transforms:
  # The upload was often a JPEG already, at some larger size.
  - Compose:
      p: 0.5
      transforms:
        - Rescale: {factor: [0.3, 0.8], kernel: [bilinear, bicubic, lanczos3], like: pillow}
        - JPEG: {quality: [60, 95]}

  # The site's resizer. Most antialias, and some do not.
  - OneOf:
      weights: [0.85, 0.15]
      transforms:
        - Downscale: {scale: 4, kernel: [bilinear, bicubic, mitchell, lanczos3], like: pillow}
        - Downscale: {scale: 4, kernel: bilinear, like: opencv}
  - UnsharpMask: {amount: [0.2, 0.7], sigma: [0.5, 1.0], p: 0.3}  # thumbnails are often sharpened

  # What the site serves.
  - OneOf:
      weights: [0.75, 0.25]
      transforms:
        - JPEG:
            quality: [55, 92]
            subsampling: {Choice: {values: ["4:2:0", "4:4:4"], weights: [0.85, 0.15]}}
        - WebP: {quality: [55, 90]}

  # Saved and posted again.
  - JPEG: {quality: [50, 85], p: 0.25}
