# Digital zoom on a phone, at scale 2: a small lens, a noisy sensor, and the processing that hides both.
# Try it with: srdata preview photos/ --recipe phone-photo
version: 1
transforms:
  # Light is blurred and counted before any tone curve, so undo the curve first.
  - Gamma: {gamma: 2.2}

  # The lens. Lengths are HR pixels here.
  - OneOf:
      weights: [0.7, 0.15, 0.15]
      transforms:
        - GaussianBlur: {sigma: [0.4, 1.4], isotropic: false}
        - DefocusBlur: {radius: [1, 2.5]}  # missed focus
        - MotionBlur: {length: [2, 7]}  # a shaking hand

  # The sensor. Each of its pixels averages the light that falls on it.
  - Downscale: {scale: 2, kernel: area}
  - PoissonNoise: {peak: {LogUniform: [250, 6000]}}  # photons at white, from a dim room to daylight
  - GaussianNoise: {sigma: [0.05, 0.4]}  # read noise, which the tone curve lifts in the shadows
  - Gamma: {gamma: 0.454545}  # 1 / 2.2

  # The image processor. Demosaicing and denoising smear the grain, and sharpening adds halos.
  - GaussianBlur: {sigma: [0.4, 0.7]}
  - UnsharpMask: {amount: [0.3, 1.0], sigma: [0.8, 1.5], p: 0.9}
  - JPEG: {quality: [80, 97]}
