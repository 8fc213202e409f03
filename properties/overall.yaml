# Defaults for every run. A recipe, a dataset and a model override them, in that order.
# docs/settings.md explains each key.
recipe: tuned
fit: refit
seed: 2020
reproducibility: true
use_gpu: true
gpu_id: "0"

data_path: dataset
checkpoint_dir: saved
score_test: true
save_predictions: false
show_progress: true
log_wandb: false
wandb_project: recbole

MAX_ITEM_LIST_LENGTH: 50
embedding_size: 100
init_std: 0.1
cosine_scale: 12
sample_size: 4096

shuffle: true
clip_grad_norm: null
warmup_share: 0.015
decay_epochs: 3
decay_factor: 0.1

metrics: [Hit, MRR]
topk: [20]
valid_metric: MRR@20
eval_step: 1
stopping_step: 10
eval_batch_size: 1024
metric_decimal_place: 6
