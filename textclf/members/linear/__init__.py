"""The linear member: TF-IDF of n-grams, and one support vector machine for each label."""

from textclf.members.linear.member import LinearMember
from textclf.members.linear.trainer import LinearTrainer

MEMBER, TRAINER = LinearMember, LinearTrainer
