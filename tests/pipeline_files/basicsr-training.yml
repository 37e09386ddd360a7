# Written for these tests, with the keys that Real-ESRGAN's training files have.
name: mine
model_type: RealESRGANModel
scale: 2
manual_seed: 7
l1_gt_usm: True
percep_gt_usm: True
gan_gt_usm: False

resize_prob: [0.2, 0.7, 0.1]
resize_range: [0.15, 1.5]
gaussian_noise_prob: &half !!float 5e-1
noise_range: [1, 15]
poisson_scale_range: [0.05, 3]
gray_noise_prob: 0.4
jpeg_range: [30, 95]
second_blur_prob: 0.8
resize_prob2: [0.3, 0.4, 0.3]
resize_range2: [0.3, 1.2]
gaussian_noise_prob2: *half
noise_range2: [1, 25]
poisson_scale_range2: [0.05, 2.5]
gray_noise_prob2: 0.4
jpeg_range2:
  - 60
  - 90
gt_size: &size 128
queue_size: 60

datasets:
  train:
    <<: {use_hflip: True, use_rot: True}
    name: holiday
    type: RealESRGANDataset
    dataroot_gt: D:\photos
    io_backend: {type: disk}
    blur_kernel_size: 21
    kernel_list: [iso, aniso, generalized_iso, generalized_aniso, plateau_iso, plateau_aniso]
    kernel_prob: [0.45, 0.25, 0.12, 0.03, 0.12, 0.03]
    sinc_prob: 0.1
    blur_sigma: [0.2, 3]
    betag_range: &shapes [0.5, 4]
    betap_range: [1, 2]
    blur_kernel_size2: 21
    kernel_list2: ['iso', 'aniso']
    kernel_prob2: [3, 1]
    sinc_prob2: 0.1
    blur_sigma2: [0.2, 1.5]
    betag_range2: *shapes
    betap_range2: [1, 2]
    final_sinc_prob: 0.8
    gt_size: *size
    use_rot: False
    batch_size_per_gpu: 6
    prefetch_mode: ~

network_g: {type: Tiny}
train:
  optim_g: {type: Adam, lr: !!float 2e-4}
