# The chat model's second stage: self-play that teaches it to stay out of loops.
output_dir: runs/drlchat-dailydialog-loops
dataset: dailydialog
model: runs/drlchat-dailydialog-likelihood
freeze_embeddings: true

rewards:
  no_echo: 2.5
  no_stutter: 1.5
  variety: 1.0
  substance: 0.5
  coherence: 0.35
lead_in: 4
temperature: 0.5
max_new_tokens: 24
kl_weight: 0.02
likelihood_weight: 0.2

max_steps: 400
per_device_train_batch_size: 5
rollouts: 4
learning_rate: 8.0e-5
warmup_steps: 5
seed: 0

logging_steps: 20
save_steps: 100
