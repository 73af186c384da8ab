# The paper's second stage, with its two rewards and their weights.
output_dir: runs/drlchat-dailydialog-rl
dataset: dailydialog
model: drlchat-dailydialog-small
freeze_embeddings: true

rewards:
  coherence: 0.5
  new_information: 0.5
turns: 5
discount: 0.9
temperature: 0.7

max_steps: 300
per_device_train_batch_size: 6
rollouts: 4
learning_rate: 3.0e-5
seed: 0

logging_steps: 10
save_steps: 50
save_total_limit: 2
