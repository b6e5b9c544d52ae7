"""The neural member: token vectors, an LSTM, pooling and one output for each label."""

from textclf.members.lstm.member import LSTMMember
from textclf.members.lstm.trainer import LSTMTrainer

MEMBER, TRAINER = LSTMMember, LSTMTrainer
