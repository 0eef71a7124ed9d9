"""Agent Skills for Runably."""

from runably_tools_skill._skills import FoundSkills, Skill, describe_skills, find_skills
from runably_tools_skill._tool import SkillTool

__all__ = ["FoundSkills", "Skill", "SkillTool", "describe_skills", "find_skills"]
