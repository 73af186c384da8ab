# The paper's full context: the left-context model, then self-play with k = 3.
# Every self-play variant writes 3,360 turns. They are too short for a curriculum, which would also blur k.
output_dir: runs/drlchat-variants/full-k3
dataset: dailydialog
model: runs/drlchat-variants/left
freeze_embeddings: true

rewards:
  coherence: 0.5
  new_information: 0.5
turns: 3
curriculum: 0.0
temperature: 0.7
max_new_tokens: 24
kl_weight: 0.0
likelihood_weight: 0.0

max_steps: 40
per_device_train_batch_size: 7
rollouts: 4
learning_rate: 5.0e-5
seed: 0

logging_steps: 10
save_strategy: "no"
