# The paper's second stage, with its two rewards and their weights.
output_dir: runs/drlchat-dailydialog-rl
dataset: dailydialog
model: runs/drlchat-dailydialog-likelihood
freeze_embeddings: true

rewards:
  coherence: 0.5
  new_information: 0.5
turns: 5
discount: 0.9
temperature: 0.7
max_new_tokens: 24

max_steps: 100
per_device_train_batch_size: 4
rollouts: 4
learning_rate: 8.0e-5
seed: 0
