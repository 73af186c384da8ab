# The second stage of the paper's chat model: self-play for five turns, with its two rewards and their weights.
# It needs a GPU. The values marked "ours" stand in for ones that the paper does not give.
output_dir: runs/drlchat-dailydialog-paper-rl
dataset: dailydialog-official
model: runs/drlchat-dailydialog-paper

rewards:
  coherence: 0.5
  new_information: 0.5
turns: 5
discount: 0.9 # ours
kl_weight: 0.0
likelihood_weight: 0.0

max_steps: 2000 # ours
per_device_train_batch_size: 4 # ours
rollouts: 4 # ours
learning_rate: 1.0e-5 # ours
seed: 0
